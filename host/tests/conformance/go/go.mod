module conformance

go 1.26

require cofferdam v0.1.0

replace cofferdam => ../../../../guest-sdk/go
