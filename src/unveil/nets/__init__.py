"""The networks, as plain `torch.nn.Module`s that map (N, 3, H, W) pictures in 0 to 1 to the same."""
