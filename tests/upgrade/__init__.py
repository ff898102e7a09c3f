"""Opens what each release stored with today's code. scripts/make-upgrade-fixtures writes `releases/`.

Never make a release's fixtures again to get a test to pass: users hold the same bytes.
"""
