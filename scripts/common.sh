# shellcheck shell=bash
# What the scripts share: installing packages, building, and Python environments.

set -euo pipefail

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
llvm_bin=${NPUC_LLVM_ROOT:-/usr/lib/llvm-22}/bin

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "$(basename "$0"): $*"
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

wrong_usage() {
  say "$(basename "$0"): unknown argument '$1'"
  usage >&2
  exit 2
}

is_debian_12() { grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release; }

is_installed() { dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed; }

# Prints "PACKAGE PROGRAM DESCRIPTION" for each row of packages.txt in the given groups.
packages_of() {
  local group
  for group; do
    sed -n "s|^$group  *||p" "$root/scripts/packages.txt"
  done
}

list_packages() {
  local package description
  say "Install these, which Debian 12 packages under the names on the left:"
  while read -r package _ description; do
    printf '  %-22s %s\n' "$package" "$description" >&2
  done < <(packages_of "$@")
  say "If LLVM 22 is not under ${llvm_bin%/bin}, set NPUC_LLVM_ROOT to where it is."
}

apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      fail "packages are missing and there is no sudo. As root, run: apt-get update && apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing $*"
  # An unrelated repository that is out of reach fails the update, but need not stop the install.
  "${apt[@]}" update >&2 || say "Some package lists could not be updated."
  "${apt[@]}" install --yes --no-install-recommends "$@" >&2 ||
    fail "could not install $*. LLVM 22 needs Debian's bookworm-security suite in apt's sources."
}

# require GROUP...: installs what is missing on Debian 12. Elsewhere it only looks for programs,
# and leaves libraries to CMake.
require() {
  local package program missing=()
  while read -r package program _; do
    if is_debian_12; then
      is_installed "$package" || missing+=("$package")
    elif [[ $program != - ]]; then
      program=${program/#LLVM/$llvm_bin}
      command -v "$program" >/dev/null || missing+=("$program")
    fi
  done < <(packages_of "$@")

  if ((${#missing[@]} == 0)); then
    return
  elif is_debian_12; then
    apt_install "${missing[@]}"
  else
    list_packages "$@"
    fail "packages are installed automatically only on Debian 12. Not found: ${missing[*]}"
  fi
}

# build FOLDER [CMAKE_OPTION...]
build() {
  local folder=$1
  shift
  require build
  if ! CC=$llvm_bin/clang CXX=$llvm_bin/clang++ \
    cmake -G Ninja -S "$root" -B "$folder" --log-level=WARNING \
    ${NPUC_LLVM_ROOT:+"-DNPUC_LLVM_ROOT=$NPUC_LLVM_ROOT"} "$@" >&2; then
    is_debian_12 || list_packages build
    fail "CMake could not configure $folder"
  fi
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}

# python_environment NAME: prints the Python of an environment that holds requirements/NAME.txt.
python_environment() {
  local folder=$root/build/venv-$1 base=python3 wanted
  wanted=$(cat "$root/requirements/common.txt" "$root/requirements/$1.txt" | cksum)
  if [[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]] ||
    ! "$folder/bin/python" -c '' 2>/dev/null; then
    require python
    if is_debian_12; then base=/usr/bin/python3; fi
    say "Installing requirements/$1.txt into $folder"
    "$base" -m venv --clear "$folder" >&2 || fail "could not create $folder"
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check \
      --requirement "$root/requirements/$1.txt" >&2 || fail "could not install requirements/$1.txt"
    echo "$wanted" >"$folder/installed"
  fi
  echo "$folder/bin/python"
}

# Prints a Python that has PyTorch: the one that NPUC_BENCH_PYTHON names, or our own.
pytorch_python() {
  if [[ -n ${NPUC_BENCH_PYTHON:-} ]]; then
    echo "$NPUC_BENCH_PYTHON"
  else
    python_environment bench
  fi
}
