"""The kernels that both methods share. Images are C-ordered float32."""
