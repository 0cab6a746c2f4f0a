module go_frames

go 1.18
