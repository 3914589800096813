"""What drivers may ask of rows, wherever they live."""

from fastcondense.data.chunked import ChunkedClusters, ChunkedDataset
from fastcondense.data.clusters import Clusters
from fastcondense.data.memory import MemoryDataset
from fastcondense.data.points import Points

# Each pair has the same passes, and a `sample` in memory: for rows in memory, themselves.
Rows = MemoryDataset | ChunkedDataset
AnyPoints = Points | ChunkedDataset
AnyClusters = Clusters | ChunkedClusters
