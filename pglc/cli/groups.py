"""Command groups that import a subcommand only when it is used."""

import importlib
import pkgutil

import click

from pglc.errors import PglcError


class PackageGroup(click.Group):
    """The subcommand `gpu-op` is the `command` of the module `gpu_op` in `package`."""

    def __init__(self, package: str, summary: str) -> None:
        super().__init__(package.rpartition(".")[2], help=summary)
        self.package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name.replace("_", "-") for module in modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        try:
            module = importlib.import_module(f"{self.package}.{cmd_name.replace('-', '_')}")
        except PglcError as error:  # it needs an extra, and the others must still be listed
            return _unavailable(cmd_name, error)
        command: click.Command = module.command
        return command


def _unavailable(name: str, error: PglcError) -> click.Command:
    def refuse() -> None:
        raise error

    anything = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, anything, refuse, short_help=f"({error})", add_help_option=False)
