axfoldd(8)

# NAME

axfoldd - the daemon that reduces tensors for a machine's processes

# SYNOPSIS

*axfoldd* [_OPTION_...]

# DESCRIPTION

*axfoldd* owns a machine's GPUs, and reduces tensors on them and on the CPU for
*axfold*(1) and for programs that use libaxfold. It runs in the foreground and
logs to standard error. It opens no file of theirs: clients pass descriptors.

*axfold* starts a daemon for the user when none answers, so run it yourself only
to choose its options or to share it between users. Whoever may write to the
socket may connect, and its mode comes from the umask.

*SIGTERM*, *SIGINT* and *axfold stop* cancel all work and end the daemon.
Resident tensors end with it.

# OPTIONS

*--socket* _PATH_
	Where to listen. The default is *$AXFOLD_SOCKET*, or else the user's own
	socket.

*--device* _DEVICE_
	*auto* (the default) opens every GPU that works, and *cpu* none. *cuda* or
	*cuda:*_N_ opens a GPU that must be there, and may be repeated. The CPU
	always serves too.

*--idle-exit* _SECONDS_
	Leave after this long with no client and no resident tensor.

*--no-export*
	Refuse to let clients map GPU memory. A client's mapping keeps the memory
	after the daemon has released it.

*--help*, *--version*
	Print and leave.

# ENVIRONMENT

*AXFOLD_SOCKET*
	The default of *--socket*.

*AXFOLD_CPU_PATH*
	Forces the CPU's instruction set: *avx512*, *avx2* or *portable*.

# FILES

_/run/axfold/axfold.sock_
	Where clients look for a daemon that serves all users.

_$XDG_RUNTIME_DIR/axfold/axfold.sock_, or else _/tmp/axfold-UID/axfold.sock_
	The user's own socket.

# EXIT STATUS

*0*
	It was stopped, or was idle.

*1*
	It failed while serving: a GPU was lost, or work did not end within 10
	seconds of a stop.

*2*
	It could not start: a bad option, a socket in use or a missing GPU.

# EXAMPLES

Serve every user from the first GPU:

```
mkdir -p /run/axfold
umask 0
axfoldd --socket /run/axfold/axfold.sock --device cuda:0 --no-export
```

# SEE ALSO

*axfold*(1)
