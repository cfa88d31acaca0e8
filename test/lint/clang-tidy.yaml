# Left out: checks that object to PostgreSQL's own idioms (Datum casts, sizeof
# arithmetic, int lengths, OffsetNumber loops, memcpy and snprintf), or to any
# two parameters of one type.
Checks: >
  bugprone-*,
  clang-analyzer-*,
  clang-diagnostic-*,
  misc-redundant-expression,
  performance-*,
  readability-duplicate-include,
  readability-function-size,
  readability-inconsistent-declaration-parameter-name,
  readability-misleading-indentation,
  readability-redundant-*,
  -bugprone-easily-swappable-parameters,
  -bugprone-implicit-widening-of-multiplication-result,
  -bugprone-narrowing-conversions,
  -bugprone-reserved-identifier,
  -bugprone-too-small-loop-variable,
  -clang-analyzer-security.insecureAPI.DeprecatedOrUnsafeBufferHandling,
  -performance-no-int-to-ptr
WarningsAsErrors: '*'
HeaderFilterRegex: '(^|/)(src|test|bench)/'
CheckOptions:
  - key: readability-function-size.LineThreshold
    value: 120
