//! What a history of calls is checked against: a register and a lock.

use porcupine_rs::Model;

#[derive(Clone, Debug)]
pub enum Call {
    Read { value: u64, version: i32 },
    Write { value: u64, version: i32 },
    Swap { value: u64, expected: i32, swapped: bool },
    Acquire { token: u64 },
    Release { token: u64 },
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct State {
    value: u64,
    version: i32,
    last_token: u64,
    held: bool,
}

#[derive(Clone, Debug)]
pub struct RegisterAndLock;

impl Model for RegisterAndLock {
    type State = State;
    type Op = Call;
    type Metadata = ();

    fn init() -> State {
        State::default()
    }

    fn step(state: &State, call: &Call) -> (bool, State) {
        let written = |value| State { value, version: state.version + 1, ..*state };
        match *call {
            Call::Read { value, version } => {
                ((value, version) == (state.value, state.version), state.clone())
            }
            Call::Write { value, version } => (version == state.version + 1, written(value)),
            Call::Swap { value, expected, swapped: true } => (expected == state.version, written(value)),
            Call::Swap { expected, .. } => (expected != state.version, state.clone()),
            Call::Acquire { token } => {
                (!state.held && token > state.last_token, State { held: true, last_token: token, ..*state })
            }
            Call::Release { token } => {
                (state.held && token == state.last_token, State { held: false, ..*state })
            }
        }
    }
}
