"""Converts two Keras networks with tf2onnx, to FOLDER/NAME.onnx with NAME.inputs.npz.

Keras keeps channels last, so the files hold transposes around ONNX's convolutions and pools. This
needs the packages of requirements/keras.txt, and none of the rest of bench/.
"""

import argparse
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers


def normalised(x: Any, channels: int, size: int, **options: Any) -> Any:
    return layers.BatchNormalization()(layers.Conv2D(channels, size, **options)(x))


def small_cnn() -> Any:
    """Has a residual, a gate, a concatenation, padding, cropping and a flattened image."""
    image = keras.Input((64, 64, 3), name="image")
    x = layers.ZeroPadding2D(((0, 1), (0, 1)))(layers.Rescaling(2.0, -1.0)(image))
    x = layers.MaxPooling2D()(layers.ReLU(6.0)(normalised(x, 24, 3, strides=2)))
    y = layers.DepthwiseConv2D(3, padding="same", activation="swish")(x)
    gate = layers.Dense(24, activation="sigmoid")(layers.GlobalAveragePooling2D()(y))
    y = layers.Multiply()([y, layers.Reshape((1, 1, 24))(gate)])
    x = layers.PReLU(shared_axes=[1, 2])(layers.Add()([x, normalised(y, 24, 1)]))
    pooled = layers.AveragePooling2D(3, strides=1, padding="same")(x)
    x = layers.Concatenate()([normalised(x, 16, 3, padding="same"), pooled])
    x = layers.Conv2D(32, 3, strides=2, activation="relu")(layers.Cropping2D(1)(x))
    return keras.Model(image, layers.Dense(10)(layers.Flatten()(x)))


def mobilenet_v3() -> Any:
    return keras.applications.MobileNetV3Small(
        (224, 224, 3), weights=None, classifier_activation=None, include_preprocessing=False
    )


def convert(network: Any, model: Path) -> None:
    random = np.random.default_rng(0)
    images = random.random((8, *network.input_shape[1:]), dtype=np.float32)
    # As in models.make_realistic: fresh biases and statistics would hide a compiler's errors.
    for weight in network.trainable_weights:
        if not np.any(weight):
            weight.assign(random.normal(0, 0.1, weight.shape))
    for layer in network.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    network(images, training=True)
    np.savez(model.with_suffix(".inputs.npz"), image=images[:1])
    signature = [tf.TensorSpec(network.input_shape, name="image")]
    function = tf.function(lambda image: network(image, training=False))
    tf2onnx.convert.from_function(function, signature, output_path=str(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for build in (small_cnn, mobilenet_v3):
        keras.utils.set_random_seed(0)
        convert(build(), folder / f"{build.__name__}.onnx")


if __name__ == "__main__":
    main()
