from typing import Any

# Fused functions: index one by "float" or "double" to get its build for that type.
lengths: Any
unit_scale: Any
normalize: Any
means: Any
