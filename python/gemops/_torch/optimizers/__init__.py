"""Under `enable()`, an optimizer's step passes over each parameter once.

stand_in  records what PyTorch's own loop does to a parameter, as a fused function
loops     replaces that loop with one that calls the function on all parameters
"""
