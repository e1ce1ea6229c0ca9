"""What passes between the packages: Survey, RadioMap and its file, FloorPlan, safe outputs and errors."""
