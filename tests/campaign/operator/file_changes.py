"""What people do to files."""

import gzip
from pathlib import PurePosixPath

from tests.campaign.operator import advice
from tests.campaign.operator.changes import change, reads_files, replaces
from tests.campaign.operator.file_feed import Delivery, csv_bytes

ERROR_PAGE = b"Internal Server Error"
JUNK = [b"", b"\n", b"\xef\xbb\xbf", gzip.compress(b""), ERROR_PAGE, b"id,version,note\n"]


def _mean(feed, option, value):
    """Take out an option that would tell lakeload the opposite of what is meant now."""
    if feed.source_options.get(option, value) != value:
        del feed.source_options[option]


def _has_several(feed):
    return reads_files(feed) and sum(each.is_loaded for each in feed.present) > 1


def _keeps_rows(feed):
    return reads_files(feed) and not replaces(feed)


def _elsewhere(feed, delivery):
    name = PurePosixPath(delivery.path).name
    ending = name[name.index(".") :]
    return feed.random.choice(
        [f"{feed.folder}/archive{feed.site.number()}/{name}", feed.new_path("archive/", f"_done{ending}")]
    )


@change("upload an unchanged file again", reads_files)
def upload_again(operator, feed):
    feed.upload(feed.pick())
    operator.run()


@change("add lines to a file", lambda feed: reads_files(feed) and feed.deliveries[-1].path)
def grow(operator, feed):
    feed.delete_copies(delivery := feed.deliveries[-1])
    delivery.rows = delivery.rows + feed.new_rows()
    feed.upload(delivery)
    operator.run(*[advice.source_option("on_overwrite", "replace")] * _is_rewritten(feed, delivery))


def _is_rewritten(feed, delivery):
    """A compressed file cannot grow, so more lines make it a correction."""
    if is_packed := delivery.path.endswith(".gz"):
        _mean(feed, "on_overwrite", "replace")
    return is_packed


@change("rename a file", reads_files)
def rename(operator, feed):
    delivery = feed.pick()
    feed.storage.move(delivery.path, path := _elsewhere(feed, delivery))
    delivery.path = path
    operator.run()


@change("archive a file by copy and delete", reads_files, 2)
def archive(operator, feed):
    delivery = feed.pick()
    feed.upload(delivery, path := _elsewhere(feed, delivery))
    _finish_move(operator, feed, delivery, path)


@change("archive a file, with a run before the delete", reads_files, 2)
def archive_slowly(operator, feed):
    delivery = feed.pick()
    _mean(feed, "duplicates", "skip")
    feed.upload(delivery, path := _elsewhere(feed, delivery))
    operator.run_unanswered()
    _finish_move(operator, feed, delivery, path)


@change("compress or unpack a file", reads_files, 2)
def compress(operator, feed):
    delivery = feed.pick()
    old = delivery.path
    feed.upload(delivery, path := old.removesuffix(".gz") if old.endswith(".gz") else f"{old}.gz")
    _finish_move(operator, feed, delivery, path)


def _finish_move(operator, feed, delivery, path):
    feed.storage.delete(delivery.path)
    delivery.path = path
    operator.run()


@change("rename the files' folder, and edit the pattern", reads_files)
def rename_subfolder(operator, feed):
    feed.delete_copies()
    old, feed.folder = feed.folder, feed.site.new_name(feed.folder)
    for delivery in feed.present:
        feed.storage.move(delivery.path, path := feed.folder + delivery.path.removeprefix(old))
        delivery.path = path
    operator.run()


@change("re-send a file under another name", reads_files, 3)
def resend(operator, feed):
    delivery = feed.pick()
    feed.upload(delivery, path := feed.new_path(ending=feed.random.choice([" (1).csv", ".csv.gz"])))
    _decline_copy(operator, feed, delivery, path)


@change("link to a file", lambda feed: reads_files(feed) and hasattr(feed.storage, "link"))
def link(operator, feed):
    delivery = feed.pick()
    path = feed.new_path(ending="_latest.csv" + ".gz" * delivery.path.endswith(".gz"))
    feed.storage.link(path, delivery.path)
    _decline_copy(operator, feed, delivery, path)


def _decline_copy(operator, feed, delivery, path):
    delivery.copies.append(path)
    _mean(feed, "duplicates", "skip")
    answers = [
        advice.source_option("duplicates", "skip"),
        advice.command("skip", PATH=path),
        advice.delete_copies,
    ]
    operator.run(feed.random.choice(answers))


@change(
    "send equal rows that are meant as new", lambda feed: reads_files(feed) and feed.site.mode == "append"
)
def send_equal_rows(operator, feed):
    feed.delete_copies()
    _mean(feed, "duplicates", "load")
    feed.deliveries.append(delivery := Delivery(feed.pick().rows, feed.new_path()))
    feed.upload(delivery)
    answers = [advice.source_option("duplicates", "load"), advice.command("backfill", PATH=delivery.path)]
    operator.run(feed.random.choice(answers))


@change("correct a file", reads_files, 2)
def correct(operator, feed):
    delivery = feed.pick()
    delivery.rows = [feed.row(each.id) for each in delivery.rows] + feed.new_rows(1)
    _upload_correction(operator, feed, delivery)


@change("cut a file down on purpose", lambda feed: reads_files(feed) and feed.site.mode != "upsert")
def cut_down(operator, feed):
    delivery = feed.pick()
    is_small = max(len(delivery.rows), len(feed.in_sink) * replaces(feed)) < 100
    delivery.rows = [feed.row(delivery.rows[0].id)]
    _upload_correction(operator, feed, delivery, *[advice.command("accept")] * (not is_small))


def _upload_correction(operator, feed, delivery, *answers):
    feed.deliveries.sort(key=lambda each: each is delivery)
    feed.upload(delivery)
    _mean(feed, "on_overwrite", "replace")
    asks = not replaces(feed) and "on_overwrite" not in feed.source_options
    operator.run(*answers, *[advice.source_option("on_overwrite", "replace")] * asks)


@change("send new rows under an old name", _keeps_rows, 2)
def reuse_name(operator, feed):
    delivery = feed.pick()
    path, delivery.path = delivery.path, None
    if feed.random.random() < 0.5:
        feed.storage.delete(path)
        operator.run()
    _mean(feed, "on_overwrite", "append")
    feed.arrive(path=path)
    operator.run(advice.source_option("on_overwrite", "append"))


@change("delete a file", _has_several)
def delete(operator, feed):
    delivery = feed.pick()
    feed.storage.delete(delivery.path)
    delivery.path = None
    is_much = replaces(feed) and len(feed.in_sink) >= max(100, 2 * len(feed.meant()))
    operator.run(*[advice.command("accept")] * is_much)


@change("take a file away, and bring it back", _keeps_rows)
def take_away(operator, feed):
    delivery = feed.pick()
    feed.storage.delete(delivery.path)
    operator.run()
    delivery.path = feed.random.choice([delivery.path, _elsewhere(feed, delivery)])
    feed.upload(delivery)
    operator.run()


@change("upload junk over a file, then the file again", reads_files, 3)
def junk_over(operator, feed):
    delivery = feed.pick()
    # Under on_overwrite: append, the user has said that any rows under an old name are new.
    can_be_cut = len(delivery.rows) >= 100 and feed.source_options.get("on_overwrite") != "append"
    cut_off = [csv_bytes(delivery.rows[:3], delivery.path)] * 3 * can_be_cut
    feed.storage.write(delivery.path, feed.random.choice(JUNK + cut_off))
    operator.run_unanswered()
    feed.upload(delivery)
    operator.run()


@change("upload junk as a new file, then delete it", reads_files)
def junk_beside(operator, feed):
    feed.storage.write(path := feed.new_path(), feed.random.choice(JUNK))
    operator.run_unanswered()
    feed.storage.delete(path)
    operator.run()


@change("widen the pattern", lambda feed: reads_files(feed) and feed.pattern != "**")
def widen(operator, feed):
    feed.arrive(path=feed.new_path(ending=".txt"))
    feed.pattern = "**"
    operator.run()
