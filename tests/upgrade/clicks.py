"""The rows of the large tables, which are generated rather than stored."""

from datetime import datetime, timedelta

TABLES = ("crm_clicks", "clicks")
# More than the 4,000 that a watermark lists one by one. The odd ids are left for late rows.
ROWS = [
    (2 * number, str(datetime(2025, 1, 1, 10) + timedelta(seconds=number // 10)), f"page {number % 7}")
    for number in range(1, 4201)
]
