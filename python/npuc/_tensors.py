"""Other libraries' tensors as NumPy arrays that share their memory."""

import ctypes
import importlib
from array import ArrayType
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npuc._arguments import is_list
from npuc._errors import Error, InputError

Array = NDArray[Any]

_HOST_DEVICES = {1, 3, 11}  # the CPU, and memory that CUDA or ROCm has pinned there
_TYPE_CODES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"}
_READ_ONLY, _COPIED = 1, 2


def dtype_named(name: Any) -> np.dtype[Any]:
    """ml_dtypes adds bfloat16 to NumPy."""
    try:
        return np.dtype(name)  # type: ignore[no-any-return]
    except TypeError:
        try:
            importlib.import_module("ml_dtypes")
        except ImportError:
            raise Error(f"NumPy has no type {name!r}; the package ml_dtypes may add it") from None
        return np.dtype(name)  # type: ignore[no-any-return]


def type_text(dtype: np.dtype[Any], shape: tuple[int, ...]) -> str:
    order = "" if dtype.isnative else "byte-swapped "
    return f"{order}{dtype.name}[{','.join(map(str, shape))}]"


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedDLTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _DLTensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Borrowed:
    """A DLPack capsule, which frees its tensor when it dies. numpy.from_dlpack lacks bfloat16."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule
        name = _capsule_name(capsule)
        address = _capsule_pointer(capsule, name)
        if name == b"dltensor":
            tensor, flags = _DLTensor.from_address(address), 0
        elif name == b"dltensor_versioned" and c_uint32.from_address(address).value == 1:
            versioned = _VersionedDLTensor.from_address(address)
            tensor, flags = versioned.tensor, versioned.flags
        else:
            raise BufferError("its DLPack capsule is used up, or of an unknown version")
        pattern = _TYPE_CODES.get(tensor.code)
        if not pattern or tensor.lanes != 1 or tensor.bits % 8:
            raise BufferError(f"DLPack's type {tensor.code} of {tensor.bits} bits is not supported")
        self.dtype = dtype_named(pattern.format(tensor.bits))
        size = self.dtype.itemsize
        shape = tuple(tensor.shape[: tensor.rank])
        strides = tensor.strides and tuple(size * n for n in tensor.strides[: tensor.rank])
        if not tensor.data and all(shape):
            raise BufferError("it has no data")
        # A copy would swallow what is written to it.
        is_read_only = bool(flags & (_READ_ONLY | _COPIED))
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{size}",
            "shape": shape,
            "strides": strides or None,
            "data": (tensor.data + tensor.byte_offset, is_read_only)
            if tensor.data
            else bytearray(),
        }


def _from_dlpack(value: Any) -> Array:
    if value.__dlpack_device__()[0] not in _HOST_DEVICES:
        device = getattr(value, "device", value.__dlpack_device__())
        raise BufferError(f"it is on the device {device}; copy it to the CPU")
    # PyTorch may put off a change of sign, of which DLPack says nothing.
    for test, remedy in ("is_neg", "resolve_neg"), ("is_conj", "resolve_conj"):
        if hasattr(value, remedy) and getattr(value, test)():
            raise BufferError(f"its memory lacks a change of sign; call its {remedy}()")
    try:
        capsule = value.__dlpack__(max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__()
    borrowed = _Borrowed(capsule)
    return np.asarray(borrowed).view(borrowed.dtype)


def as_array(value: Any, what: str) -> Array:
    """`what` is such as "the input 'x'"."""
    if isinstance(value, np.ndarray | np.generic):
        if type(value) is not np.ndarray and np.ma.isMaskedArray(value):
            raise InputError(f"{what} is a masked array, whose mask would be lost; call filled()")
        return np.asarray(value)
    try:
        if hasattr(value, "__dlpack__"):
            return _from_dlpack(value)
        return np.asarray(memoryview(value))
    except (BufferError, ValueError, RuntimeError) as error:
        raise InputError(f"{what} cannot be used: {error}") from None
    except TypeError:
        raise InputError(
            f"{what} is a {type(value).__name__}, which offers neither the buffer protocol nor "
            "DLPack; convert it with numpy.asarray"
        ) from None


def is_tensor_list(value: Any) -> bool:
    """A tensor is iterable too, but its rows are not meant."""
    if isinstance(value, list | tuple):
        return True
    if hasattr(value, "__dlpack__") or isinstance(value, ArrayType | memoryview | ctypes.Array):
        return False
    return is_list(value)


def check_layout(array: Array, what: str) -> None:
    if not array.flags.c_contiguous:
        raise InputError(
            f"{what} is not dense in row-major order (its strides are {array.strides} bytes); "
            "use numpy.ascontiguousarray, or a PyTorch tensor's contiguous()"
        )
    if not array.flags.aligned:
        raise InputError(f"{what} is not aligned to the size of an element; copy it")
