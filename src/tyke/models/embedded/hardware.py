"""The processors, memory and graphics cards that this process may use."""

import math
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from tyke.core.parts import installer

CGROUP = Path("/sys/fs/cgroup")  # a container's limits, where there are any
CPUS, CPU_INFO = Path("/sys/devices/system/cpu"), Path("/proc/cpuinfo")
PCI = Path("/sys/bus/pci/devices")
VENDORS = {"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}
INTEL_BUILT_IN = "0000:00:02.0"  # seldom faster than the processor that it is part of


def cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    count = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count


def physical_cores() -> int:
    """A core's second thread adds little to a model's speed."""
    if sys.platform != "linux":
        return max(cores() // 2, 1)  # most x86 cores have two
    try:
        siblings = (CPUS / f"cpu{n}/topology/thread_siblings_list" for n in os.sched_getaffinity(0))
        return min(cores(), len({path.read_text() for path in siblings}))
    except OSError:
        return cores()


def is_fast() -> bool:
    return (sys.platform == "darwin" and os.uname().machine == "arm64") or physical_cores() >= 8


def lacks_avx2() -> bool:
    """Known only on Linux, where an x86 processor has a line of flags."""
    with suppress(OSError), CPU_INFO.open() as lines:
        for line in lines:
            if line.startswith("flags"):
                return "avx2" not in line.split()
    return False


def memory() -> float:
    """In bytes; infinite where it is not known."""
    if sys.platform == "win32":
        import ctypes

        kilobytes = ctypes.c_ulonglong()  # it stays 0 where the firmware does not say
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kilobytes))
        return kilobytes.value * 1024 or math.inf
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        size = min(size, int((CGROUP / "memory.max").read_text()))
    return size


def gpu_vendor() -> str | None:
    """The maker of the graphics card that would serve best, if there is one."""
    found = {"NVIDIA"} if shutil.which("nvidia-smi") else set()  # Windows and WSL list no devices
    for device in PCI.glob("*"):
        with suppress(OSError):
            if (device / "class").read_text().startswith("0x03") and device.name != INTEL_BUILT_IN:
                found.add(VENDORS.get((device / "vendor").read_text().strip(), ""))
    return next((vendor for vendor in VENDORS.values() if vendor in found), None)


# Of the wheel's builds. Vulkan needs only the card's usual driver, where ROCm is a large install.
BUILDS = {"NVIDIA": "cu", "AMD": "vulkan", "Intel": "vulkan"}


def gpu_advice(vendor: str, program: str) -> str:
    """How to put to use a card that the engine does not see. `program` is "" for the wheel."""
    from importlib import metadata

    if program:
        return "Check its driver, and that llama_server in config.toml names a build for it."
    # The indexes change with the wheel, whose own description lists them.
    described = str(metadata.metadata("xllamacpp").json.get("description", ""))
    indexes = re.findall(rf"--index-url (https://[\w./-]+/{BUILDS[vendor]}\d*)\s", described)
    if not indexes:
        return "Set llama_server in config.toml to a llama-server that is built for it."
    # The oldest CUDA runs on the most cards and drivers.
    command = f"{installer()} --force-reinstall --no-deps xllamacpp --index-url {min(indexes)}"
    return f"With its driver installed, run:\n{command}\nThen: tyke models --stop"
