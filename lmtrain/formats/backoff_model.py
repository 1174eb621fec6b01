"""The model that the API hands out: a tree that can also save itself."""

from lmtrain.formats.saving import Outputs, model_writer
from lmtrain.models.tree_model import TreeModel
from lmtrain.options import Export
from lmtrain.runtime.workspace import Workspace


class BackoffModel(TreeModel):
    def save(self, outputs: Outputs, export: Export | None = None) -> None:
        """Write the model to each path, in the format that its name says."""
        with model_writer(outputs, export or Export(), self.order) as write, Workspace() as space:
            write(self.sharded(space))
