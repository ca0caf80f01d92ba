"""Drawing, placing and searching for hidden nodes."""
