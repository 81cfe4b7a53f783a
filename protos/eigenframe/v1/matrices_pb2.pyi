from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
MISSING_DROP: Missing
MISSING_ERROR: Missing
MISSING_IMPUTE: Missing
MISSING_UNSPECIFIED: Missing
SAMPLES_COLUMNS: Samples
SAMPLES_ROWS: Samples
SAMPLES_UNSPECIFIED: Samples

class FitOptions(_message.Message):
    __slots__ = ["auto_components", "center", "components", "ddof", "mean", "missing", "samples", "standardize", "variance", "whiten"]
    AUTO_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    CENTER_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    DDOF_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    STANDARDIZE_FIELD_NUMBER: _ClassVar[int]
    VARIANCE_FIELD_NUMBER: _ClassVar[int]
    WHITEN_FIELD_NUMBER: _ClassVar[int]
    auto_components: bool
    center: bool
    components: int
    ddof: int
    mean: _types_pb2.Array
    missing: Missing
    samples: Samples
    standardize: bool
    variance: float
    whiten: bool
    def __init__(self, components: _Optional[int] = ..., variance: _Optional[float] = ..., center: bool = ..., mean: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., standardize: bool = ..., whiten: bool = ..., ddof: _Optional[int] = ..., missing: _Optional[_Union[Missing, str]] = ..., samples: _Optional[_Union[Samples, str]] = ..., auto_components: bool = ...) -> None: ...

class FitRequest(_message.Message):
    __slots__ = ["options", "rows", "sparse_rows", "total_rows", "weights"]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SPARSE_ROWS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_ROWS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    options: FitOptions
    rows: _types_pb2.Array
    sparse_rows: SparseRows
    total_rows: int
    weights: _types_pb2.Array
    def __init__(self, options: _Optional[_Union[FitOptions, _Mapping]] = ..., total_rows: _Optional[int] = ..., rows: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., weights: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., sparse_rows: _Optional[_Union[SparseRows, _Mapping]] = ...) -> None: ...

class FitResponse(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: Model
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ["chosen_by", "components", "constant_columns", "converged", "count", "ddof", "discarded_norms", "dropped", "explained_variance", "imputation_rank", "imputed", "mean", "samples", "scale", "total_variance", "total_weight", "whiten"]
    CHOSEN_BY_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DDOF_FIELD_NUMBER: _ClassVar[int]
    DISCARDED_NORMS_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    EXPLAINED_VARIANCE_FIELD_NUMBER: _ClassVar[int]
    IMPUTATION_RANK_FIELD_NUMBER: _ClassVar[int]
    IMPUTED_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_VARIANCE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    WHITEN_FIELD_NUMBER: _ClassVar[int]
    chosen_by: str
    components: _types_pb2.Array
    constant_columns: _types_pb2.Array
    converged: bool
    count: int
    ddof: int
    discarded_norms: _types_pb2.Array
    dropped: int
    explained_variance: _types_pb2.Array
    imputation_rank: int
    imputed: int
    mean: _types_pb2.Array
    samples: Samples
    scale: _types_pb2.Array
    total_variance: float
    total_weight: float
    whiten: bool
    def __init__(self, mean: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., scale: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., components: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., explained_variance: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., total_variance: _Optional[float] = ..., discarded_norms: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., total_weight: _Optional[float] = ..., ddof: _Optional[int] = ..., count: _Optional[int] = ..., dropped: _Optional[int] = ..., whiten: bool = ..., samples: _Optional[_Union[Samples, str]] = ..., constant_columns: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., imputed: _Optional[int] = ..., imputation_rank: _Optional[int] = ..., converged: bool = ..., chosen_by: _Optional[str] = ...) -> None: ...

class ProjectRequest(_message.Message):
    __slots__ = ["missing", "model", "rows", "sparse_rows"]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SPARSE_ROWS_FIELD_NUMBER: _ClassVar[int]
    missing: Missing
    model: Model
    rows: _types_pb2.Array
    sparse_rows: SparseRows
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., rows: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., missing: _Optional[_Union[Missing, str]] = ..., sparse_rows: _Optional[_Union[SparseRows, _Mapping]] = ...) -> None: ...

class ProjectResponse(_message.Message):
    __slots__ = ["residual", "scores", "t_squared"]
    RESIDUAL_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    T_SQUARED_FIELD_NUMBER: _ClassVar[int]
    residual: _types_pb2.Array
    scores: _types_pb2.Array
    t_squared: _types_pb2.Array
    def __init__(self, scores: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., t_squared: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., residual: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...

class ReconstructRequest(_message.Message):
    __slots__ = ["model", "scores"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    model: Model
    scores: _types_pb2.Array
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., scores: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...

class ReconstructResponse(_message.Message):
    __slots__ = ["rows"]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _types_pb2.Array
    def __init__(self, rows: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...

class SparseRows(_message.Message):
    __slots__ = ["columns", "starts", "values", "width"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    columns: _types_pb2.Array
    starts: _types_pb2.Array
    values: _types_pb2.Array
    width: int
    def __init__(self, values: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., columns: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., starts: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., width: _Optional[int] = ...) -> None: ...

class Missing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Samples(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
