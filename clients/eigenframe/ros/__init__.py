"""A node that bridges ROS 1 or ROS 2 to a server. It needs only the thin client."""
