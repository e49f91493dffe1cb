"""The service as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from tuner.settings import Settings
from tuner.store.home import Home
from tuner.tick import Ticker
from tuner.web import api, limits, operations, pages, problems, serving


def create_app(settings: Settings) -> FastAPI:
    """Opens the home at once, creating or migrating it. Background work runs while the app is served."""
    home = Home(settings)
    ticker = Ticker(home)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        ticker.start()
        yield
        ticker.stop()
        home.close()

    # FastAPI's documentation pages load scripts from the internet, so only the spec is served.
    app = FastAPI(
        title="weather-stations",
        version=version("weather-stations"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.state.home, app.state.ticker, app.state.shelves = home, ticker, serving.Shelves(home)
    problems.install(app)
    app.include_router(serving.router, responses=api.PROBLEMS)
    app.include_router(api.router)
    pages.install(app)
    app.include_router(operations.router, responses=api.PROBLEMS)
    app.state.metrics = operations.Metrics(home)
    app.add_middleware(limits.BodyLimit)
    app.add_middleware(limits.SignInLimit)
    app.add_middleware(operations.Observed, metrics=app.state.metrics)
    return app
