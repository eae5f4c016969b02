"""`oel export`."""

from argparse import Namespace
from pathlib import Path

from oel_envs import pretrained
from oel_envs.commands.options import AddCommand
from oel_envs.errors import InputError, require_extra
from oel_envs.reports.files import check_output, write_file


def declare(add: AddCommand) -> None:
    exporting = add("export", export)
    exporting.add_argument("run", help="a run folder or pretrained:NAME")
    exporting.add_argument("--out", type=Path, help="the ONNX file to write (the run's name, in this folder)")
    exporting.add_argument("--agent", help="an agent other than the main one")


def export(args: Namespace) -> None:
    """Write a run's agent as an ONNX model, which needs neither this package nor torch."""
    out = args.out or Path(f"{pretrained.resolve(args.run).resolve().name}.onnx")
    check_output(out, ".onnx")
    policy = pretrained.load_policy(args.run, args.agent)
    require_extra("onnx")
    from oel_envs.agents.saved.export import to_onnx

    try:
        model = to_onnx(policy)
    except InputError as error:
        raise InputError(f"{args.run}: {error}") from None
    write_file(out, model.SerializeToString())
    inputs, outputs = ([value.name for value in values] for values in (model.graph.input, model.graph.output))
    print(f"Wrote {out}: from {', '.join(name for name in inputs if name != 'noise')} to {', '.join(outputs)}")
    if "noise" in inputs:
        print("It takes its likeliest action, which can loop. To sample as in training, also give it the input noise.")
