axfold(1)

# NAME

axfold - look inside tensor files, and reduce them on the GPU or the CPU

# SYNOPSIS

*axfold* _COMMAND_ [_OPERAND_...] [_OPTION_...]

# DESCRIPTION

*axfold* reads a file's header, and has *axfoldd*(8) reduce its tensors. If no
socket is named and no daemon answers, it starts one for the user, which leaves
after ten idle minutes unless it holds a resident tensor.

An _INPUT_ is a file, a pipe, *-* for standard input, *@*_NAME_ for a resident
tensor, or *@*_USER_/_NAME_ for one that another user shares. A file is a .npy,
.npz, safetensors, PyTorch, GGUF, ONNX, HDF5, NetCDF, TIFF, FITS or MRC file, a
Zarr store, a sharded checkpoint's index, a
text table, or raw bytes. Nothing in a PyTorch file is ever run. For *check*, *describe* and *diff* a folder stands for every weight file
under it, and for other commands for its one checkpoint. Without *--concat* each
tensor is worked on by itself, and one that fails does not stop the others.

# COMMANDS

*axfold describe* _INPUT_...
	Print a row for each tensor, and a total: dtype, shape, min, max, mean, std,
	and the counts of zeros, NaNs and infinities. NaNs are left out of the
	statistics. A text table gets a row for each column of numbers.

*axfold check* _INPUT_...
	Print a line for each tensor that holds a NaN, an infinity or a value past
	*--max-abs*, with the counts and the coordinates of the first. The limit
	spares the integers that a checkpoint holds beside its floats.

*axfold reduce* _OP_[,_OP_...] _INPUT_...
	Apply the operations. One scalar result prints as the bare
	number, in the shortest form that reads back the same.

*axfold merge* _STATE_...
	Combine the states that *--save-state* wrote, on any device or machine, into
	their results or a further state. Indices count through them in the order
	given. States that do not fit together, or are damaged, are refused.

*axfold diff* _A_ _B_
	Compare two tensors, or two checkpoints by name, in any dtypes. Print a row
	for each tensor that is not equal, with its max_abs_diff, max_rel_diff,
	rel_l2_error, cosine, count_mismatch and first_mismatch, and a line for each
	missing tensor or different shape, and a total. *reduce --other* has these
	over any axes, and dot too. A prefix that keeps the names apart is found, and
	a Llama-family GGUF pairs with its Hugging Face source.

*axfold put* _NAME_ _INPUT_
	Keep a tensor in the daemon's memory as *@*_NAME_, until it is removed or
	replaced, its time is up, or the daemon ends.

*axfold get* _NAME_ *-o* _FILE_
	Write a resident tensor to a file.

*axfold cp* _FROM_ _TO_
	Copy an input, or a view of it, to a file, to *@*_NAME_ or to *-*.

*axfold ls* [_INPUT_...]
	List the tensors of files from their headers, with their sizes. Without an
	input, list your resident tensors and those that others share.

*axfold rm* _NAME_...
	Remove resident tensors.

*axfold status*
	Show the daemon's devices, memory, users and queue. Here and in the next
	two, its own user and root see every user's activity, and others their own.

*axfold watch*
	Show jobs, buffers, clients, refusals and faults as they happen, until it is
	interrupted or the daemon ends.

*axfold metrics*
	Print the daemon's counters in Prometheus's text format. It never starts a
	daemon.

*axfold stop*
	Stop the daemon. Only its own user and root may.

*axfold help* [_COMMAND_]
	The same as *--help*.

# OPERATIONS

*sum*, *prod*
	The sum, which is exact and rounded once, and the product. Those of integers
	are 64 bits wide, and one that overflows is an error.

*mean*, *var*, *std*
	The mean, the variance and the standard deviation.

*norm1*, *norm2*, *sumsq*, *logsumexp*
	The sum of magnitudes, the Euclidean norm, the sum of squares, and the
	logarithm of the sum of exponentials.

*min*, *max*, *absmax*
	The extremes, and the largest magnitude.

*argmin*, *argmax*
	The first winner, as an index in C order over the reduced axes.

*any*, *all*
	Whether any element, or every one, is not zero.

*count*, *count_nonzero*, *count_nan*, *count_inf*
	The number of elements that were taken, are not zero, are NaN, are infinite.

*count_beyond*, *first_beyond*
	The number of elements that are NaN, infinite or past *--max-abs*, and the
	index of the first, or -1.

*median*, *p*_N_
	The exact quantile _N_ / 100, such as p1 or p99.9, with NumPy's default
	interpolation.

*histogram*
	The counts in equal bins, with NumPy's edges. A terminal gets bars.

*topk*, *bottomk*, *argtopk*, *argbottomk*
	The *--k* greatest or least elements, most extreme first, or their indices.
	Ties go to the lowest index.

*dot*, *cosine*, *max_abs_diff*, *max_rel_diff*, *rel_l2_error*, *count_mismatch*, *first_mismatch*, *l2_error*, *other_norm2*
	Of the input and *--other*, in f64. They do not mix with the rest.

# OPTIONS

Options may stand before or after the operands, and *--* ends them. They cannot
be abbreviated. A command refuses those that mean nothing to it.

## Reading

*--match* _GLOB_
	Take only the tensors whose names match, such as 'layers.\*.weight'. It may
	be repeated.

*--exclude* _GLOB_
	Leave out the tensors whose names match. A _GLOB_ with a slash or a weight
	file's extension also leaves out files of a folder. It may be repeated.

*--floats*
	Take only floating-point tensors. With *--concat*, those of any dtypes join.

*--rank* _N_
	Take only tensors of _N_ axes.

*--dequantize*
	Multiply a checkpoint's fp8 and FP4 weights by their scales, and leave the
	scales out.

*--raw*
	Take the stored numbers, without the scale, offset and missing values that a
	file declares.

*--columns* _C_[,_C_...]
	Take only these columns of a text table: names, numbers from 0 (negative
	from the end), or ranges such as 2:5.

*--header* yes|no
	Whether a text table's first row names its columns, where that is unclear.

*--skip-rows* _N_, *--skip-footer* _N_
	Pass over a text table's first _N_ lines, or its last _N_ that are not
	blank. With *--skip-footer 0*, rows such as a total are data.

*--missing* _V_[,_V_...]
	Read these fill values as NaN, and in a text table these words too. *--nan*
	is then *omit* by default.

*--decimal* point|comma
	A text table's decimal mark, where the text leaves it open.

*--dtype* _DTYPE_
	The element type of raw bytes, a text table or a .npy of a void type: bool,
	i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, f8e4m3 or f8e5m2.
	The names count bits, and long ones such as bfloat16 work too. It is an
	error where a header says otherwise.

*--shape* _SHAPE_
	The shape of raw bytes, such as -1,512,512. One extent may be -1.

*--offset* _BYTES_
	Where raw elements begin. With it, any file is taken as raw bytes.

*--endian* little|big
	The byte order of raw bytes. The default is little.

*--slice* _SLICES_
	Take a part of each tensor, as between NumPy's brackets: '10:20,::2'.

*--reshape* _SHAPE_
	Then give it this shape. It is an error where NumPy would have to copy.

## Reducing

*--axis* _A_[,_A_...]
	The axes to reduce; negative ones count from the end, and those of a
	scientific file may have names, such as time. *all* is the default,
	and *'()'* reduces none.

*--keepdims*
	Keep the reduced axes, with extent 1.

*--ddof* _N_
	*var* and *std* divide by n - _N_. The default is 0.

*--nan* propagate|omit
	*omit* leaves NaNs out of everything but *count_nan*.

*--max-abs* _X_
	The largest magnitude that passes *check*, *count_beyond* and
	*first_beyond*. By default every finite value does.

*--zeros*
	*check* also fails on a weight that is all zeros. It spares biases, counters
	and single numbers.

*--abs*
	Quantiles and the histogram are of magnitudes, and *topk* and its kin rank
	by them. Other operations that signs would change, such as *sum* and *max*,
	are then refused.

*--approx*
	Allow quantiles of a dtype wider than 16 bits to come from one pass, within
	0.4% of the larger neighbour's magnitude. A state of such a dtype needs it.

*--bins* _N_
	The number of the histogram's bins. The default is 10.

*--range* _LOW_,_HIGH_
	The histogram's outer edges. By default they are the least and the greatest
	element. A state needs it.

*--f64-edges*
	The histogram's edges stay f64. Otherwise they are rounded to the dtype of
	a narrower float.

*--by* _LABELS_
	Give a result for each group, along a last axis. _LABELS_ is an input of
	integers from 0, of which a negative one leaves its element out; or a
	_COLUMN_ of names in the input's table; or _FILE_:_COLUMN_. Labels that have
	the shape of the reduced axes run along those, and others are broadcast.

*--groups* _N_
	The number of groups. By default it is the largest label plus 1.

*--weights* _WEIGHTS_
	For *sum*, *mean*, *var*, *std* and *histogram*. They are given as labels are.

*--k* _N_
	How many elements *topk* and its kin give.

*--other* _INPUT_
	The second input of *dot*, *cosine* and the differences. It is broadcast to
	the shape of each input.

*--where* _MASK_
	Take only the elements where this input, broadcast to their shape, is not 0.

*--where-not* _MASK_
	Take only those where it is 0.

*--stack*
	Reduce tensors of one shape as one, joined along a new axis 0. A folder
	stands for all its files.

*--concat*
	Reduce all the tensors as one, joined along axis 0 in the order given. With
	all axes reduced, any shapes join.

*--atol* _X_, *--rtol* _X_
	Elements mismatch where |a - b| > atol + rtol \* |b|. Both are 0
	by default. NaN matches NaN.

*--device* _DEVICE_
	*auto* (the default), *cpu*, *cuda*[:_N_] or *opencl*[:_N_]: where to work, or
	to keep a tensor. A device that is named is never replaced by another.

## Pairing

*--rename* _OLD_=_NEW_
	Replace _OLD_ by _NEW_ in A's names before pairing them with B's. ^_OLD_
	stands only at the start. It may be repeated.

*--common*
	Compare only the tensors that both sides have.

*--transpose*
	Swap B's last two axes where that fits better.

*--failures*
	Show only the tensors that fail.

## Writing

*--sort* _COLUMN_, *--top* _N_
	Order the rows of *describe*, *diff* or *ls* by a column, largest first; and
	show only the first _N_.

*-o*, *--output* _TO_
	Write to a .npy, .npz, .safetensors, .csv, .h5, .tif, .fits or .png file, to
	*@*_NAME_, or to *-* as
	a .npy stream. *describe* and *diff* write a .csv, .md or .html report.
	The old file is replaced only once the new one is complete.

*--save-state* _FILE_
	Write the unfinished state for *merge*, instead of printing the results. A
	_FILE_ that exists must be a state or empty.

*--ttl* _TIME_
	Remove the resident tensor after this time.

*--share*
	Let other users of the daemon read the resident tensor.

*--json*
	Print one JSON object a line.

## Every command

*--socket* _PATH_
	The daemon's socket.

*--timeout* _TIME_
	Cancel the work and fail after this time. A _TIME_ is a number of seconds,
	or is written as 500ms, 30s, 5m, 1h or 7d. 0 is no limit.

*-h*, *--help*
	Show the command's options and examples.

*--version*
	Show the version.

# ENVIRONMENT

*AXFOLD_SOCKET*
	The default of *--socket*.

*AXFOLD_SYSTEM_SOCKET*
	Replaces _/run/axfold/axfold.sock_, which is tried if no socket is named.

*AXFOLD_GGML_LIBRARY*
	The path of libggml-base.so, which decodes GGUF's types IQ1 to IQ3.

*AXFOLD_NUM_THREADS*, *OMP_NUM_THREADS*
	The most threads that decode quantised weights and compressed chunks.

*XDG_RUNTIME_DIR*
	Holds the user's own socket, _axfold/axfold.sock_, which is tried last. If
	it is not set, the socket is in _/tmp/axfold-UID_.

*TMPDIR*
	Holds a stream whose elements are needed out of order, and what *--concat*
	cannot keep in a running state.

*NO_COLOR*, *TERM*
	Colour goes only to a terminal, and not if *NO_COLOR* has a value or *TERM*
	is unset or dumb.

# EXIT STATUS

*0*
	Done.

*1*
	*check* or *diff* found something.

*2*
	It could not do all of it. Each error is one line on standard error.

If the reader of its output leaves, *axfold* ends without a message.

# EXAMPLES

```
axfold describe model.safetensors --match 'layers.0.*'
axfold check model.safetensors --max-abs 65504
axfold reduce mean,std images.npy --axis 0,1,2
axfold reduce mean dark.raw --dtype u16 --shape -1,512,512 \\
    --axis 0 -o dark.npy
axfold reduce mean,std shards/*.npy --concat --axis 0
axfold diff converted.safetensors model.safetensors --rtol 0.004
seq 100 | axfold reduce sum -
```

# SEE ALSO

*axfold-events*(1), *axfoldd*(8)
