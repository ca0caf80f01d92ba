"""What is saved or pickled: the container, the declared entries, and the migrations."""
