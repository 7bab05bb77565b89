lastcall-handoff(7)

# NAME

lastcall-handoff - how connections reach a service, and move in an upgrade

# DESCRIPTION

lastcall opens each *listen* address itself, so the address stays open while
servers come and go. Each instance has its own listener on a shared TCP port, and
a small BPF program picks the one that gets a connection. So traffic goes only to
ready instances, a probe only to the one that it is meant for, and a canary gets
its share.

That alone loses requests: a client may send one on a kept-alive connection just
as the old server closes it. So a small process, _lastcall-relay_, stands in front
of each ready instance and adds "Connection: close" to its responses when its
clients should move. It runs as the service's user, and goes on serving if the
supervisor dies.

# THE WAYS

With *handoff = auto*, a server is offered its sockets, as descriptors 3 and up,
and a free port, as $PORT. The first on which it accepts a test connection decides
the way, which *status --json* gives as *handoff*.

_namespace_
	It took a TCP socket. That socket is in a network namespace of the relay's
	own, where the relay connects from each client's address and port, so the
	server sees what it would without a relay. The server, and the machine's
	routes and firewall, stay as they are. The relay changes nothing but
	*Connection*, and copies what it cannot parse. This needs root with
	CAP_SYS_ADMIN, or user namespaces; Docker's default profile allows neither.

_loopback_
	The same without namespaces, for a loopback *listen*. The socket has another
	port. A server that needs the true one gets the way _socket_: one with
	*listen_nonblock*, such as nginx, or one that has tried to bind that port.

_socket_
	It took any other socket: a Unix one, or a public one without namespaces.
	There is no relay. Clients that connect for each request lose nothing. The
	others cannot be asked to leave, and a soak cannot count 5xx responses. Have
	the server bind $PORT to get both.

_port_
	It bound $PORT, on 127.0.0.1, ::1 or every address. The relay is a proxy for
	each connection that starts like HTTP/1, and copies any other as bytes: TLS,
	HTTP/2, and protocols in which the server speaks first.

_http_, _tcp_
	As _port_, but every connection is taken for HTTP/1, or none is.

*handoff = socket*, *http* or *tcp* forces that way and offers nothing else. With
*env = PORT=*_N_, $PORT is not offered unless _N_ is a *listen* port.

If a server takes neither, *status* and the log say where it listens instead. One
that binds the *listen* address itself fails to start, with the same advice.

# WHEN CLIENTS MOVE

HTTP/1 clients are asked to reconnect while their instance drains or stands by in
a soak. They are also asked once when a sibling or a canary becomes ready, which
spreads them evenly after a rolling upgrade.

An idle connection, a download, a WebSocket and any connection that is not HTTP/1
last until they end or *drain_timeout* passes. *upgrade* says how many it cut.
Connections are counted through *sock_diag*(7); where that is missing, a drain
takes all of *drain_timeout*. Where the kernel will not make the last listener
refuse new connections, the drain is skipped and the signal comes first.

After a crash, queued connections wait for the replacement. The old relay has up
to *grace* to deliver what the server had sent, and holds nothing up. A relay that
dies is replaced, but its open connections are lost.

# TRUST

A server on $PORT gets its connections from this machine, and many servers trust
those.

- When bytes are copied, a client from elsewhere appears to come from the address
  that it reached, or from another of the machine's, and never from loopback. If
  the server's address family has no such address, the client is refused.
- HTTP comes from loopback, with the client's address last in X-Forwarded-For.
  Forwarded, X-Real-IP and every X-Forwarded-\* header, also spelled with
  underscores, are kept only from *trusted_proxies*. From other clients they are
  replaced by the truth or removed, as are SCRIPT_NAME, PATH_INFO and an upgrade to
  h2c. The first time that happens to a private address, it is logged.
- A client on a Unix socket counts as 127.0.0.1.

The relay cannot see the headers in TLS or HTTP/2, and passes them on.

# ERRORS

In front of $PORT, the relay answers by itself in these cases. It logs the cause,
up to 10 times in 10 s for requests and as often for responses.

[[ *Status*
:[ *Cause*
|  400
:  The request is malformed, or the end of its body is in doubt.
|  408
:  Its headers took over 60 s.
|  431
:  Its headers are over 64 KiB.
|  502
:  The server is down, closed a new connection without answering, or sent a
   response whose end is in doubt or whose headers are over 300 KiB.
|  503
:  The relay has had no descriptor, port or memory for 10 s.

If the server closes a connection without answering, a request of up to 64 KiB is
sent again if it is idempotent or the server cannot have seen it. Otherwise, where
that connection had been used before, the client's is closed too, as it would be
without a relay. A reset is passed on as a reset. Streams are not buffered. A
client that is idle for 15 minutes is closed.

# SHARED SOCKETS

A socket that systemd passed, and a Unix socket with several instances, cannot be
steered, so they cannot have a canary. Relays on such a socket stop accepting when
their instance should get no more. A server that holds it directly goes on
accepting until it is signalled, and a health probe may reach its sibling.

In an upgrade, the readiness probe is repeated until the new instance itself has
accepted it. Where /proc does not show that, as to root in a container for a
service with *user*, the instance must instead have run for a second.

# SEE ALSO

*lastcall*(1), *lastcall.ini*(5), *lastcall*(7)
