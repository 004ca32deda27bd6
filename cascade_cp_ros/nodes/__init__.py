"""The ROS nodes: thin shells, and the only code that imports rclpy."""
