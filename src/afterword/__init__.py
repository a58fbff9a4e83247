"""Long-term memory for coding agents. Only the names in `__all__` are public."""

__version__ = "0.1.0"
__all__ = ["AfterwordError", "Memory"]

# The hook imports this package before every prompt, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from afterword.api.memory import Memory
    from afterword.core.errors import AfterwordError
else:

    def __getattr__(name):
        modules = {"AfterwordError": "afterword.core.errors", "Memory": "afterword.api.memory"}
        if name not in modules:
            raise AttributeError(f"module 'afterword' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(modules[name]), name)
