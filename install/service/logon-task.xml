<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <LogonTrigger><UserId>@USER@</UserId></LogonTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><UserId>@USER@</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions Context="Author">
    <!-- Through conhost, so that no console window stays open. -->
    <Exec><Command>conhost.exe</Command><Arguments>--headless "@PROGRAM@" service run "@FILE@"</Arguments></Exec>
  </Actions>
</Task>
