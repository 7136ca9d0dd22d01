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
    printf '  %-27s %s\n' "$package" "$description" >&2
  done < <(packages_of "$@")
  say "If LLVM 22 is not under ${llvm_bin%/bin}, set NPUC_LLVM_ROOT to where it is."
}

apt_get() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then apt=(sudo "${apt[@]}"); fi
  "${apt[@]}" "$@" >&2
}

apt_install() {
  ((EUID == 0)) || command -v sudo >/dev/null ||
    fail "packages are missing and there is no sudo. As root, run: apt-get update && apt-get install $*"
  say "Installing $*"
  # An unrelated repository that is out of reach fails the update, but need not stop the install.
  apt_get update || say "Some package lists could not be updated."
  apt_get install --yes --no-install-recommends "$@" ||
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

# configure_and_build GROUPS FOLDER [CMAKE_OPTION...]
configure_and_build() {
  local groups folder=$2
  read -ra groups <<<"$1"
  shift 2
  require "${groups[@]}"
  if ! CC=$llvm_bin/clang CXX=$llvm_bin/clang++ \
    cmake -G Ninja -S "$root" -B "$folder" --log-level=WARNING "$@" >&2; then
    is_debian_12 || list_packages "${groups[@]}"
    fail "CMake could not configure $folder"
  fi
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}

# build FOLDER [CMAKE_OPTION...]
build() {
  configure_and_build "tools build" "$1" ${NPUC_LLVM_ROOT:+"-DNPUC_LLVM_ROOT=$NPUC_LLVM_ROOT"} "${@:2}"
}

# cross_build ARCHITECTURE [CMAKE_OPTION...]
cross_build() {
  configure_and_build "tools $1" "$root/build/cross/$1" --no-warn-unused-cli \
    "-DCMAKE_TOOLCHAIN_FILE=$root/cmake/$1.cmake" "${@:2}"
}

# Installing openssh-server would start a service, and enable it for every boot. So where the system
# has no sshd, this only unpacks the package into build/openssh-server, where the tests look.
unpack_sshd() {
  local folder=$root/build/openssh-server
  if [[ -x /usr/sbin/sshd || -x $folder/usr/sbin/sshd ]]; then return; fi
  is_debian_12 || fail "the tests need OpenSSH's server as /usr/sbin/sshd; it need not be running"
  say "Unpacking openssh-server into $folder"
  rm -rf "$folder"
  mkdir -p "$folder"
  (
    cd "$folder"
    local download=(apt-get --quiet -o APT::Sandbox::User="$(id -un)" download openssh-server)
    "${download[@]}" || { apt_get update && "${download[@]}"; } || exit
    dpkg-deb --extract openssh-server_*.deb .
  ) >&2 || fail "could not download openssh-server"
}

# floats FILE: the elements of a float32 .npy file of format 1.0, one a line.
floats() {
  local header_length
  header_length=$(od --address-radix=n --skip-bytes=8 --read-bytes=2 --format=u2 "$1")
  od --address-radix=n --skip-bytes=$((10 + header_length)) --format=f4 --width=4 -v "$1"
}

# Prints the Python to make environments with: on Debian 12, the one whose packages were installed.
base_python() { if is_debian_12; then echo /usr/bin/python3; else echo python3; fi; }

# python_environment NAME: prints the Python of an environment that holds requirements/NAME.txt.
python_environment() {
  local folder=$root/build/venv-$1 wanted
  wanted=$(cat "$root/requirements/common.txt" "$root/requirements/$1.txt" | cksum)
  if [[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]] ||
    ! "$folder/bin/python" -c '' 2>/dev/null; then
    require python
    say "Installing requirements/$1.txt into $folder"
    "$(base_python)" -m venv --clear "$folder" >&2 || fail "could not create $folder"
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
