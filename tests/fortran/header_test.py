"""header_test.py CC FC INCLUDE MODULES MODULE: the module has every constant, member and function of the C headers.

It writes a program in each language that prints the constants and the layouts, and compares what they print."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

cc, fc, include, modules, module = sys.argv[1:]
text = "".join(Path(include, "mgsolve", f"{name}.h").read_text() for name in sorted({"mgsolve", module}))
text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)

constants = re.findall(r"\b(MGSOLVE_\w+) = ", text) + re.findall(r"#define (MGSOLVE_\w+) \S", text)
operations = re.findall(r"MGSOLVE_(\w+) = ", text.split("enum mgsolve_operation {")[1].split("}")[0])
structs = {
    name: re.findall(r"(\w+)[,;]", body)
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text, re.DOTALL)
}
functions = re.findall(r"\b(mgsolve_\w+)\(", text)
functions += [f"mgsolve_{name.lower()}" for name in operations if not name.startswith("LU_SOLVE_")]  # those are `trans`
assert "MGSOLVE_SHARED" in constants and "inc" in structs["mgsolve_input"] and "mgsolve_run" in functions

rows = [(name, name, name.replace("_", "_OP_", 1) if name[8:] in operations else name) for name in constants]
for struct, members in structs.items():
    rows.append((struct, f"sizeof({struct})", f"c_sizeof(one_{struct})"))
    for member in members:
        fortran = f"one_{struct}%{member}"
        start = f"transfer(c_loc({fortran}), 0_c_intptr_t) - &\n transfer(c_loc(one_{struct}), 0_c_intptr_t)"
        rows.append((f"{struct}.{member} at", f"offsetof({struct}, {member})", start))
        rows.append((f"{struct}.{member} size", f"sizeof((({struct} *)0)->{member})", f"c_sizeof({fortran})"))

c_lines = ["#include <mgsolve/mgsolve.h>", "#include <stdio.h>", "int main(void) {"]
c_lines += [f'printf("{label} %lld\\n", (long long){c});' for label, c, _ in rows] + ["}"]
fortran_lines = ["use, intrinsic :: iso_c_binding", f"use {module}"] + [
    f"use {module}, only: {name}" for name in functions
]
fortran_lines += ["implicit none"] + [f"type({struct}), target :: one_{struct}" for struct in structs]
fortran_lines += [f"print '(a, 1x, i0)', '{label}', &\n {fortran}" for label, _, fortran in rows] + ["end"]


def printed(compiler, folder, name, lines):
    with tempfile.TemporaryDirectory() as work:
        Path(work, name).write_text("\n".join(lines) + "\n")
        subprocess.run([compiler, f"-I{folder}", name, "-o", "program"], cwd=work, check=True)
        return subprocess.check_output([f"{work}/program"], text=True).splitlines()


in_c, in_fortran = printed(cc, include, "program.c", c_lines), printed(fc, modules, "program.f90", fortran_lines)
assert len(in_c) == len(in_fortran) == len(rows)
sys.exit(
    "\n".join(
        f"C has {c}, but Fortran has {fortran}" for c, fortran in zip(in_c, in_fortran, strict=True) if c != fortran
    )
    or None
)
