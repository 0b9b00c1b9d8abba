"""What Python knows about a forest's rows and columns and R does not. It is saved with the forest."""

import base64
import io
import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.checks import one_of, whole_number
from pygrf_targeting.core.encoding import EncodedColumn, Encoding
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import as_frame


@dataclass(frozen=True)
class Labels:
    encoding: Encoding
    index: pd.Index

    @classmethod
    def of_matrix(cls, num_rows: int, names: list[str]) -> "Labels":
        """For a forest that was grown in R."""
        if len(set(names)) < len(names) or not all(names):
            names = [f"X{number + 1}" for number in range(len(names))]
        return cls(Encoding(tuple(EncodedColumn(name, "number") for name in names)), pd.RangeIndex(num_rows))

    def to_text(self) -> str:
        try:
            rows = pd.DataFrame({"row": False}, index=self.index).to_parquet()
        except (TypeError, ValueError):  # Parquet has no column for labels of mixed types
            rows = pd.DataFrame({"row": False}, index=self.index.map(str)).to_parquet()
        return json.dumps({"encoding": asdict(self.encoding), "index": base64.b64encode(rows).decode()})

    @classmethod
    def from_text(cls, text: str) -> "Labels":
        saved = json.loads(text)
        columns = (
            EncodedColumn(
                **column | {key: tuple(part) for key, part in column.items() if isinstance(part, list)}
            )
            for column in saved["encoding"]["columns"]
        )
        index = pd.read_parquet(io.BytesIO(base64.b64decode(saved["index"]))).index
        return cls(Encoding(tuple(columns)), index)

    def encode(self, newdata: object) -> tuple[Floats, pd.Index]:
        """The design matrix of new rows, and their index. Only an array's columns go by position."""
        frame = as_frame(newdata, "newdata")
        if len(frame) == 0:
            raise InputError("`newdata` has no rows.")
        if isinstance(newdata, np.ndarray | list | tuple) and not np.asarray(newdata).dtype.names:
            names = [column.name for column in self.encoding.columns]
            if frame.shape[1] != len(names):
                raise InputError(
                    f"`newdata` has {frame.shape[1]} columns, but the forest was grown on {len(names)}. "
                    "Pass a DataFrame, or an array with a row for each unit and the same columns."
                )
            frame = frame.set_axis(names, axis=1)
        return self.encoding.encode(frame), frame.index

    def r_columns(self, name: str, chosen: Any) -> Integers | None:
        """R's numbers of the design matrix's columns, chosen by name or by position from 0."""
        if chosen is None:
            return None
        names = self.encoding.names
        groups = {part: [part] for part in names} | {one.name: one.names for one in self.encoding.columns}
        found: list[int] = []
        for part in chosen if np.iterable(chosen) and not isinstance(chosen, str) else [chosen]:
            if isinstance(part, str):
                found += map(names.index, groups[one_of(name, part, groups)])
            else:
                found.append(whole_number(name, part, 0, len(names) - 1))
        if not found or len(set(found)) < len(found):
            raise InputError(f"`{name}` must name at least one covariate, and none twice.")
        return np.array([column + 1 for column in found])
