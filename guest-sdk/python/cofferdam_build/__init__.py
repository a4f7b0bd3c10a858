"""Builds a project into a component: `python -m cofferdam_build PROJECT OUTPUT.wasm`.

It runs in an environment that has the packages of the SDK's `requirements.txt`.
"""


class BuildError(Exception):
    """A failure whose message is all that the user needs."""
