"""The stored form of sign-in links and sessions. Changing it needs a migration."""

from sqlmodel import Field, SQLModel


class PassRow(SQLModel, table=True):
    """A single-use sign-in link or a browser's session. It acts as its token, and ends when that is revoked."""

    __tablename__ = "browser_pass"
    digest: str = Field(primary_key=True)
    kind: str
    token_digest: str
    expires_at: str
