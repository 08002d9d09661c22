"""The loops by which both methods read an image between its voxels. Arrays are C-ordered float32."""
