"""Runs lintr on the R scripts and actionlint on the workflow, both installed from conda-forge."""

import asyncio
import os
import subprocess
from pathlib import Path

import rattler

PREFIX = Path(".venv/linters").resolve()
LINT_R = """
options(warn = 2)
found <- unlist(lapply(commandArgs(trailingOnly = TRUE), lintr::lint), recursive = FALSE)
for (lint in found) print(lint)
quit(status = length(found) > 0)
"""


async def install():
    packages = ["r-base 4.5.*", "r-lintr", "actionlint"]
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, PREFIX, show_progress=False)


asyncio.run(install())
os.environ["PATH"] = f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}"
scripts = subprocess.check_output(["git", "ls-files", "*.R"], text=True).splitlines()
subprocess.run(["Rscript", "-e", LINT_R.strip().replace("\n", "; "), *scripts], check=True)
subprocess.run(["actionlint"], check=True)
