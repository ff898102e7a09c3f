"""A pipeline of files whose sink is a table or a lake."""

from tests.support.command import lakeload
from tests.support.site import Site


def csv(*ids):
    return "id\n" + "".join(f"{each}\n" for each in ids)


class AnySink(Site):
    to_table = True

    def set_up(self, extra_columns=(), **source):
        configure = self.configure if self.to_table else self.convert
        configure(source={"files": "in/**", **source}, extra_columns=dict(extra_columns))

    def loaded(self):
        return [each for (each,) in self.rows(columns=["id"])] if self.to_table else self.ids()

    def given(self, path, content):
        self.write(path, content)
        self.load()

    def is_sound(self):
        return lakeload("verify", "--deep", project=self).code == 0
