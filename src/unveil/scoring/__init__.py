"""Score models on pairs: PSNR, SSIM and LPIPS, the HTML report, and files for the benchmarks' servers."""
