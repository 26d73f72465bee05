from typing import Any

# Fused functions: index one by "float" or "double" to get its build for that type.
lengths: Any
normalize: Any
means: Any

def normalize_one(vector: Any) -> bool: ...
