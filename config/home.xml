<!-- Records the sensors of a house, and raises an alarm for any room above 24 degrees.

       runnel run config/home.xml
       runnel pub sensors/hall/temp 26.5
       runnel sub 'alarms/#'
       runnel replay 'sensors/#'
-->
<runnel>
  <broker name="home">
    <record topic="sensors/#" keep="30d" max-size="2GB"/>
  </broker>

  <mesh name="climate">
    <alpha kind="subscribe" topic="sensors/+/temp" select="topic(2) AS room, payload() AS temp"
           out="readings"/>
    <pi name="warm" kind="where" test="temp > 24" in="readings" out="hot"/>
    <omega kind="publish" topic="alarms/{{room}}" payload="{{room}} is at {{temp}} degrees"
           retain="true" in="hot"/>
  </mesh>
</runnel>
