axfold-events(1)

# NAME

axfold-events - carry an axfold daemon's events over nanomsg

# SYNOPSIS

*axfold-events publish* _URL_ [*--socket* _PATH_]

*axfold-events subscribe* _URL_... [*--topic* _PREFIX_]... [*--json*]

# DESCRIPTION

*publish* binds a PUB socket, and sends on it the events that *axfold watch*
would show to the same user. It never starts a daemon. When the daemon goes, it
waits for the next.

*subscribe* follows one publisher or many. It reports missing events, a
restarted or absent daemon, and a publisher that is silent for five seconds.

A _URL_ is ipc://_PATH_ or tcp://_HOST_:_PORT_. TCP has no authentication or
encryption: whoever can reach the port reads the events.

Each message is a topic, a space, and a JSON object. A topic is _KIND_._ACTION_,
where _KIND_ is job, refusal, buffer, client, fault, daemon or heartbeat.

# OPTIONS

*--socket* _PATH_
	The daemon's socket. Without it, the daemon is found as in *axfold*(1).

*--topic* _PREFIX_
	Show only the events whose topic begins so. It may be repeated. Gaps are
	still reported.

*--json*
	Print JSON, one object a line.

*-h*, *--help*
	Show the help.

*--version*
	Show the version.

# EXIT STATUS

Both commands run until a signal ends them. The status is 2 after an error.

# EXAMPLES

```
axfold-events publish ipc:///run/axfold-events/events
axfold-events subscribe tcp://gpu1:7070 tcp://gpu2:7070 --topic fault
nanocat --sub --connect tcp://gpu1:7070 --subscribe job --ascii
```

# SEE ALSO

*axfold*(1), *axfoldd*(8), *nanocat*(1)
