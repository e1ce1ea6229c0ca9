"""An HTTP service that locates scans and follows walkers. It needs the `service` extra."""

try:
    from gpfp.service.app import create_app
    from gpfp.service.serving import serve
except ModuleNotFoundError as error:
    raise ImportError("the service needs FastAPI and Uvicorn: install gpfp with its `service` extra") from error

__all__ = ["create_app", "serve"]
