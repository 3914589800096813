"""What drivers may ask of rows, wherever they live."""

from fastcondense.rows.clusters import Clusters
from fastcondense.rows.labelled import LabelledRows
from fastcondense.rows.points import Points
from fastcondense.rows.spread import SpreadClusters, SpreadRows

# Each pair has the same passes, and a `sample` in memory: for rows in memory, themselves.
Rows = LabelledRows | SpreadRows
AnyPoints = Points | SpreadRows
AnyClusters = Clusters | SpreadClusters
