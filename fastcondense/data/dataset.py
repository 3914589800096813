"""What drivers may ask of rows, wherever they live."""

from fastcondense.data.chunked import SpreadClusters, SpreadRows
from fastcondense.data.clusters import Clusters
from fastcondense.data.memory import LabelledRows
from fastcondense.data.points import Points

# Each pair has the same passes, and a `sample` in memory: for rows in memory, themselves.
Rows = LabelledRows | SpreadRows
AnyPoints = Points | SpreadRows
AnyClusters = Clusters | SpreadClusters
