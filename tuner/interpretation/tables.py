"""The stored form of notes. Changing it needs a migration."""

from tuner.store.tables import Remark


class NoteRow(Remark, table=True):
    __tablename__ = "note"
