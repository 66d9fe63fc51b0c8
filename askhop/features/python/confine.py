"""This script confines its own process, and then runs `program.py`. If any step fails, nothing is run.

It is the first code of every sandboxed child, so it imports only the standard library, and little of that. A seccomp
filter leaves the process no sockets, signals or children. Landlock hides the machine's files, unless bubblewrap has.
"""

# ruff: noqa: C408, PTH112, PTH123 (The tables read better so, and pathlib is slow to import.)

import ctypes
import json
import os
import resource
import struct
import sys

MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""Each machine's column in the tables of calls, and its AUDIT_ARCH."""

# The numbers are those of x86-64 and aarch64. A call that is in no table fails with ENOSYS.
ALLOWED = dict(
    read=(0, 63), write=(1, 64), close=(3, 57), stat=(4, None), fstat=(5, 80), lstat=(6, None), poll=(7, None),
    lseek=(8, 62), mprotect=(10, 226), munmap=(11, 215), brk=(12, 214), rt_sigaction=(13, 134),
    rt_sigprocmask=(14, 135), rt_sigreturn=(15, 139), pread64=(17, 67), pwrite64=(18, 68), readv=(19, 65),
    writev=(20, 66), access=(21, None), select=(23, None), sched_yield=(24, 124), mremap=(25, 216), madvise=(28, 233),
    dup=(32, 23), dup2=(33, None), nanosleep=(35, 101), getpid=(39, 172), sendfile=(40, 71), exit=(60, 93),
    uname=(63, 160), fsync=(74, 82), fdatasync=(75, 83), ftruncate=(77, 46), getcwd=(79, 17), chdir=(80, 49),
    rename=(82, None), mkdir=(83, None), rmdir=(84, None), unlink=(87, None), readlink=(89, None), umask=(95, 166),
    gettimeofday=(96, 169), getrusage=(98, 165), sysinfo=(99, 179), times=(100, 153), getuid=(102, 174),
    getgid=(104, 176), geteuid=(107, 175), getegid=(108, 177), sigaltstack=(131, 132), gettid=(186, 178),
    futex=(202, 98), sched_getaffinity=(204, 123), getdents64=(217, 61), restart_syscall=(219, 128),
    clock_gettime=(228, 113), clock_getres=(229, 114), clock_nanosleep=(230, 115), exit_group=(231, 94),
    mkdirat=(258, 34), newfstatat=(262, 79), unlinkat=(263, 35), renameat=(264, 38), readlinkat=(267, 78),
    faccessat=(269, 48), pselect6=(270, 72), ppoll=(271, 73), set_robust_list=(273, 99), dup3=(292, 24),
    pipe2=(293, 59), getrandom=(318, 278), statx=(332, 291), rseq=(334, 293), faccessat2=(439, 439),
)  # fmt: skip
CHECKED = dict(mmap=(9, 222), clone=(56, 220), ioctl=(16, 29), fcntl=(72, 25), openat=(257, 56), prlimit64=(302, 261))
# Landlock does not govern a file's metadata. These do nothing and report success, which keeps shutil's copies working.
IGNORED = dict(
    chmod=(90, None), fchmod=(91, 52), fchmodat=(268, 53), utimensat=(280, 88), listxattr=(194, 11),
    llistxattr=(195, 12),
)  # fmt: skip

# These are Landlock's rights on files, and how many of them each version of its ABI knows.
_, _WRITE, _READ, _LIST, _RMDIR, _UNLINK, _, _MKDIR, _CREATE, _, _, _, _, _REFER, _TRUNCATE = (
    1 << n for n in range(15)
)
_RIGHTS_IN_ABI = {1: 13, 2: 14, 3: 15, 4: 15}
_OWN_FOLDER = _WRITE | _READ | _LIST | _RMDIR | _UNLINK | _MKDIR | _CREATE | _REFER | _TRUNCATE
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446

_SET_PDEATHSIG, _SET_SECCOMP, _SET_NO_NEW_PRIVS = 1, 22, 38
_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_THREAD = 0x10400  # CLONE_THREAD and CLONE_FILES
_SHARED_MEMORY = 0x21  # MAP_SHARED and MAP_ANONYMOUS

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> int:
    result: int = _libc[function](*(ctypes.c_long(one) if isinstance(one, int) else one for one in arguments))
    if result < 0:
        raise OSError(f"{function}({arguments[0]!r}): {os.strerror(ctypes.get_errno())}")
    return result


def _restrict_files(readable: list[str], writable: str) -> None:
    known = (1 << _RIGHTS_IN_ABI.get(_call("syscall", _CREATE_RULESET, 0, 0, 1), 16)) - 1
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", known), 8, 0)
    rules = [(path, _READ | _LIST if os.path.isdir(path) else _READ) for path in readable]
    for path, rights in [*rules, (os.devnull, _READ | _WRITE), (writable, _OWN_FOLDER)]:
        descriptor = os.open(path, os.O_PATH)
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & known, descriptor), 0)
        os.close(descriptor)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _step(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("HBBI", code, yes, no, value)


def _choose(argument: int, values: list[int], then: bytes, otherwise: bytes, mask: int = 0xFFFFFFFF) -> list[bytes]:
    """Return the filter's steps that end in `then` if a call's argument is one of the values."""
    tests = (step for value in values for step in (_step(_JUMP_IF_EQUAL, value, 0, 1), then))
    return [_step(_LOAD, 16 + 8 * argument), _step(_AND, mask), *tests, otherwise]


def _restrict_calls() -> None:
    column, architecture = MACHINES[os.uname().machine]
    allow, kill = _step(_RETURN, 0x7FFF0000), _step(_RETURN, 0x80000000)
    succeed, deny, no_terminal, unknown = (_step(_RETURN, 0x50000 | errno) for errno in (0, 1, 25, 38))
    checks = {
        # Shared memory lives while one page of it is mapped, so the limit on address space would not hold it.
        "mmap": _choose(3, [_SHARED_MEMORY], deny, allow, mask=_SHARED_MEMORY),
        "clone": _choose(0, [_THREAD], allow, deny, mask=_THREAD),
        "ioctl": _choose(1, [0x5450, 0x5451], allow, no_terminal),  # These two only set close-on-exec.
        "fcntl": _choose(1, [0, 1, 2, 3, 5, 6, 7, 1030], allow, deny),  # Some of the others can send signals.
        # Before ABI 3, Landlock lets a file that is opened for reading be emptied.
        "openat": _choose(2, [os.O_TRUNC, os.O_TRUNC | 3], deny, allow, mask=os.O_TRUNC | 3),
        "prlimit64": _choose(0, [0], allow, deny),  # Only its own limits, which can only go down.
    }
    bodies = [(numbers, [allow]) for numbers in ALLOWED.values()]
    bodies += [(numbers, [succeed]) for numbers in IGNORED.values()]
    bodies += [(CHECKED[name], body) for name, body in checks.items()]
    steps = [_step(_LOAD, 4), _step(_JUMP_IF_EQUAL, architecture, 1, 0), kill, _step(_LOAD, 0)]
    for numbers, body in bodies:
        if (number := numbers[column]) is not None:
            steps += [_step(_JUMP_IF_EQUAL, number, 0, len(body)), *body]
    steps.append(unknown)
    code = ctypes.create_string_buffer(b"".join(steps))
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def _main() -> None:
    policy = json.loads(sys.argv[1])
    _call("prctl", _SET_PDEATHSIG, 9, 0, 0, 0)
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # A bot that runs as root lends none of that.
    for name, value in policy["limits"].items():
        resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))
    if policy["landlock"]:
        _restrict_files(policy["readable"], policy["writable"])
    _restrict_calls()
    # This tells the bot that all went well. It fails if the bot died before it could take this process along.
    print(os.getpid(), flush=True)
    sys.path += policy["packages"]
    with open(policy["program"], "rb") as program:
        code = compile(program.read(), policy["program"], "exec")
    exec(code, {"__name__": "__main__"})


if __name__ == "__main__":
    _main()
