//! The socket to the shim. `shim/server.h` has the other end, and the form of a message.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};

pub struct Channel {
    socket: BufReader<UnixStream>,
    /// The messages that have not been sent yet.
    answer: Vec<u8>,
}

impl Channel {
    pub fn of_standard_input() -> Result<Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        socket.local_addr().context("--serve is for the plugin alone")?;
        Ok(Self { socket: BufReader::new(socket), answer: Vec::new() })
    }

    /// The fields of the next message; `None` once the pipeline is through.
    pub fn receive(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        if self.socket.fill_buf()?.is_empty() {
            return Ok(None);
        }
        (0..self.number()?).map(|_| self.field()).collect::<Result<_>>().map(Some)
    }

    fn field(&mut self) -> Result<Vec<u8>> {
        let mut field = vec![0; self.number()?];
        self.socket.read_exact(&mut field)?;
        Ok(field)
    }

    fn number(&mut self) -> Result<usize> {
        let mut line = String::new();
        self.socket.read_line(&mut line)?;
        line.trim_end().parse().context("the plugin's message is cut short")
    }

    /// Adds a message to the answer.
    pub fn push(&mut self, fields: &[impl AsRef<[u8]>]) {
        self.answer.extend(format!("{}\n", fields.len()).bytes());
        for field in fields.iter().map(AsRef::as_ref) {
            self.answer.extend(format!("{}\n", field.len()).bytes());
            self.answer.extend(field);
        }
    }

    pub fn send(&mut self) -> io::Result<()> {
        self.socket.get_mut().write_all(&std::mem::take(&mut self.answer))
    }
}
