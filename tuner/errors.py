"""The ways a request can fail. Each message names the value, where it was, and the way out."""


class TunerError(Exception):
    status = 500
    title = "Internal error"


class Unauthenticated(TunerError):
    status = 401
    title = "Not signed in"


class Forbidden(TunerError):
    status = 403
    title = "Not allowed"


class NotFound(TunerError):
    status = 404
    title = "Not found"


class Conflict(TunerError):
    status = 409
    title = "Conflict"


class TooLarge(TunerError):
    status = 413
    title = "Too large"


class InvalidInput(TunerError):
    status = 422
    title = "Invalid input"


class TooManyAttempts(TunerError):
    status = 429
    title = "Too many attempts"


class Unavailable(TunerError):
    status = 503
    title = "Unavailable"
