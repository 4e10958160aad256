#!/bin/sh
# Why the CUDA 13 build cannot be installed for Python $1, or nothing if it can.
if [ "$(uname)" != Linux ]; then
  echo "its GPU libraries are for Linux"
elif ! command -v nvidia-smi >/dev/null; then
  echo "there is no NVIDIA driver"
elif ! cards=$(nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader 2>/dev/null); then
  echo "nvidia-smi finds no GPU, or its driver is too old to say which"
else
  # PyTorch uses the first card, but CUDA may number them otherwise.
  echo "$cards" | LC_ALL=C awk -F', *' -v python="$1" '
    $1 + 0 < 7.5 { why = "CUDA 13 needs compute capability 7.5, and a GPU here has " $1 }
    !why && $2 + 0 < 580 { why = "CUDA 13 needs driver 580, and this is " $2 }
    END { print why ? why : python != "3.14" ? "cuDF needs Python 3.14" : "" }'
fi
