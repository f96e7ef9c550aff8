fn main() -> std::process::ExitCode {
    agent_review::main()
}
