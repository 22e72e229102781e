"""The one exception that users are meant to see."""


class GlassnetError(Exception):
    """A fault that the user can put right. The message names the thing, the cause and the way out."""
