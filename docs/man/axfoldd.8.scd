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
to choose its settings. To share one between users, enable *axfoldd.socket* and
add them to the group *axfold*.

Under *systemd*(1) it takes one passed sequential-packet socket in place of its
own, reports its state as *Type=notify* expects, and feeds the watchdog for as
long as its workers make progress.

# OPTIONS

*--config* _FILE_
	Read settings here, and again at *SIGHUP*. The other options override it.

*--socket* _PATH_
	Where to listen. The default is *$AXFOLD_SOCKET*, or else the user's own
	socket.

*--device* _DEVICE_
	*auto* (the default) opens any GPU when a job needs it, and *cpu* none.
	*cuda*[:_N_] or *opencl*[:_N_] keeps open a GPU that must be there. The option
	may be repeated, or take a list with commas. The CPU always serves too.

*--idle-exit* _SECONDS_
	Exit after this long with no client and no named tensor.

*--tag* _TAG_
	Given by a client that starts the daemon. Clients that have other limits or
	GPUs then start another.

*--no-export*
	Refuse to let clients map GPU memory. A client's mapping keeps the memory
	after the daemon has released it.

*--check*
	Check the options and the file, and exit.

*--help*, *--version*
	Print and exit.

# CONFIGURATION

The file holds lines of _KEY_ = _VALUE_ in two sections, and comments that begin
with # or ;. An error names its line. The keys of *[daemon]* are:

*socket*, *device*, *idle_exit*
	As the options. *idle_exit* also takes *never*, which is the default.

*socket_mode*, *socket_group*
	The socket's octal mode and its group; by default the umask's and the
	daemon's. Whoever may write to the socket may connect.

*threads*
	The most threads that reduce on the CPU. *auto*, the default, is all that the
	affinity and the CPU quota allow.

*gpu_idle*
	Give back a GPU that *auto* has opened after this many seconds with no job and
	no tensor: 30 by default, or *never*.

*export*
	*yes* (the default), or *no* as *--no-export*.

*stop_grace*
	The seconds, up to 60, that work may take after *SIGTERM*. The default is 5.

The keys of *[limits]* say what each user may hold, as a number, a size such as
8G, a percentage or *unlimited*. _/etc/axfold/axfoldd.conf_ lists them with
their defaults.

# SIGNALS

*SIGHUP*
	Read the file again. After an error the old settings stay. The socket and
	the devices, and *threads*, change only at a restart.

*SIGTERM*
	Take no more clients, let requests in flight finish within *stop_grace*,
	cancel the rest, and exit. Named tensors end with the daemon.

*SIGINT*, a second *SIGTERM*
	Cancel all work at once and exit, as for *axfold stop*.

# ENVIRONMENT

*AXFOLD_SOCKET*
	The default of *--socket*.

*AXFOLD_CPU_PATH*
	Forces the CPU's instruction set: *avx512*, *avx2* or *portable*.

*XDG_CACHE_HOME*
	Keeps built OpenCL kernels, in _axfold/opencl_. The default is _~/.cache_.

# FILES

_/etc/axfold/axfoldd.conf_
	The file that the system's unit gives to *--config*.

_/run/axfold/axfold.sock_
	Where clients look for a daemon that serves all users.

_$XDG_RUNTIME_DIR/axfold/axfold.sock_, or else _/tmp/axfold-UID/axfold.sock_
	The user's own socket.

# EXIT STATUS

*0*
	It was stopped, or was idle.

*1*
	It failed while serving: a GPU was lost, or cancelled work did not end
	within 10 seconds.

*2*
	It could not start: a bad option or configuration, a socket in use or a
	missing GPU.

# EXAMPLES

Serve a user from the system's daemon:

```
systemctl enable axfoldd.socket
systemctl start axfoldd.socket
usermod -aG axfold USER
```

# SEE ALSO

*axfold*(1), *axfold-events*(1), *systemctl*(1)
