"""From H and y to output weights: the losses, and the two ways of minimising them."""
