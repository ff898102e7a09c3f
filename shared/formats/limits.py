"""The sizes past which a file is refused, so that no file can exhaust an instance."""

from shared.common.errors import BadData

MB = 1024 * 1024

BATCH_BYTES = 4 * MB
MAX_RECORD_BYTES = 16 * MB  # and so of a field
MAX_COLUMNS = 4096
MAX_NESTING = 100
MAX_ZIP_MEMBERS = 10_000
MAX_EXPANSION = 500  # deflate cannot pass 1,032 to 1; data seldom passes 50
FREE_EXPANSION_BYTES = 64 * MB  # any ratio is harmless below this
MAX_UNPACKED_BYTES = 200 * MB  # of a Parquet file or workbook inside an archive, which goes to temporary disk
MAX_WORKBOOK_BYTES = 100 * MB
MAX_WORKBOOK_XML_BYTES = 600 * MB
MAX_SHARED_TEXT_BYTES = 200 * MB  # a workbook's strings, which are all held in memory
MAX_SHEET_CELLS = 12_000_000


def check_columns(count: int) -> None:
    """Raise BadData if a file has more than MAX_COLUMNS columns."""
    if count > MAX_COLUMNS:
        raise BadData(f"the file has {count:,} columns, past the limit of {MAX_COLUMNS:,}")


def check_expansion(packed: int, unpacked: int) -> None:
    """Raise BadData if a file unpacks to far more than data does, as a zip bomb would."""
    if unpacked > max(FREE_EXPANSION_BYTES, packed * MAX_EXPANSION):
        raise BadData(
            f"the file unpacks to more than {MAX_EXPANSION} times its size, which is the limit; "
            "if it really is data, store it unpacked"
        )
