"""What a reader raises for a report that it cannot use."""


class ReportFault(Exception):
    """A report is malformed. The text goes on from the report's name: "is not well-formed XML"."""

    def __init__(self, fault: str, remedy: str = "") -> None:
        super().__init__(fault)
        self.remedy = remedy or "Make sure that one runner writes the whole file, and that nothing else writes to it."
