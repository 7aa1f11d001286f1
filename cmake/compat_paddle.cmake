# The drop-in for Paddle Inference.
add_compat(paddle paddle_inference_c "Paddle Inference" "")
