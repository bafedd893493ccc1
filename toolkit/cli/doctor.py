"""`seqedge doctor`"""

import dataclasses
import json
from typing import Annotated

import typer

import seqedge
from seqedge.cli.tables import print_table


def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    fix: Annotated[
        bool,
        typer.Option("--fix", help="Install ONNX Runtime's build for an NVIDIA GPU, or mend a broken one."),
    ] = False,
) -> None:
    """Show the processor, the GPUs and ONNX Runtime's build, and try a small graph on each device.

    The exit code is 1 if the installation is faulty. A missing GPU is no fault.

    \b
    Examples:
      seqedge doctor
      seqedge doctor --fix
    """
    if fix:
        from seqedge.diagnosis import repair

        repair()
    found = seqedge.diagnose()
    if as_json:
        print(json.dumps(dataclasses.asdict(found), indent=2))
    else:
        packages = ", ".join(f"{name} {version}" for name, version in found.packages.items())
        print_table(
            [
                ("Processor", found.processor),
                ("Features", " ".join(found.features) or "none that matter"),
                ("Usable cores", str(found.usable_cores)),
                ("ONNX Runtime", f"{found.build or 'broken'} (installed: {packages or 'nothing'})"),
                ("NVIDIA driver", f"for CUDA up to {found.driver_cuda}" if found.driver_cuda else "none"),
                *((f"GPU {index}", name) for index, name in enumerate(found.gpus)),
                ("TensorRT", found.tensorrt or "none"),
                *((f"WebGPU adapter {index}", str(adapter)) for index, adapter in enumerate(found.adapters)),
            ]
        )
        print()
        print_table(
            [
                (provider, f"doesn't run: {cause}" if cause else "ran a small graph")
                for provider, cause in found.providers.items()
            ]
        )
        if found.problem:
            print(f"\nProblem: {found.problem}")
    if found.problem or found.providers["cpu"]:
        raise typer.Exit(1)
