//! What a guest can try through its imports.

use crate::cofferdam::function::host;
use crate::wasi::cli::{environment, exit, stderr, stdout};
use crate::wasi::clocks::{monotonic_clock, wall_clock};
use crate::wasi::filesystem::preopens;
use crate::wasi::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};
use crate::wasi::random::random;
use crate::wasi::sockets::network::IpAddressFamily;
use crate::wasi::sockets::tcp_create_socket;

const MILLISECOND: u64 = 1_000_000;

/// Returns what came of the act, or else the act itself.
pub fn perform(act: &str) -> String {
    let (name, argument) = act.split_once(' ').unwrap_or((act, ""));
    let amount: u64 = argument.parse().unwrap_or(0);
    match name {
        "sleep" => monotonic_clock::subscribe_duration(amount.saturating_mul(MILLISECOND)).block(),
        "sleep-until-the-end" => monotonic_clock::subscribe_instant(u64::MAX).block(),
        "nap-for-ever" => loop {
            monotonic_clock::subscribe_duration(1).block();
        },
        "watch-the-clock" => while monotonic_clock::now() < u64::MAX {},
        "hold-handles" => loop {
            std::mem::forget(stdout::get_stdout());
        },
        "print" => {
            let (out, line) = (stdout::get_stdout(), format!("\u{1b}[2J{}\n", "x".repeat(4000)));
            (0..amount).for_each(|_| out.blocking_write_and_flush(line.as_bytes()).unwrap());
        }
        "print-zeroes" => stdout::get_stdout().write_zeroes(u64::MAX).unwrap(),
        "last-words" => {
            stderr::get_stderr().blocking_write_and_flush(b"out of cheese\n").unwrap();
            std::process::abort();
        }
        "exit" => exit::exit(Err(())),
        "unknown-import" => drop(crate::test::absent::api::launch(None)),
        "unknown-request" => return host::request("launch", &[]).unwrap_err(),
        "random" => return format!("{:?}", random::get_random_bytes(amount)),
        "host-random" => return format!("{:?}", host::random(amount as u32)),
        "clocks" => return format!("{} {}", wall_clock::now().seconds, host::now()),
        "environment" => return format!("{:?} {:?}", environment::get_environment(), environment::get_arguments()),
        "socket" => return tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).unwrap_err().name().into(),
        "read" => return open(argument, OpenFlags::empty(), DescriptorFlags::READ),
        "write" => return open(argument, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE),
        "read-past-the-end" => return format!("{:?}", host::read_file(argument, u64::MAX, u32::MAX)),
        _ => {}
    }
    act.to_owned()
}

fn open(path: &str, how: OpenFlags, access: DescriptorFlags) -> String {
    let Some((folder, name)) = preopens::get_directories().pop() else { return "no folder".into() };
    match folder.open_at(PathFlags::SYMLINK_FOLLOW, path, how, access).and_then(|file| file.read(u64::MAX, 0)) {
        Ok((bytes, _)) => format!("{name}/{path}: {}", String::from_utf8_lossy(&bytes)),
        Err(error) => error.name().into(),
    }
}
